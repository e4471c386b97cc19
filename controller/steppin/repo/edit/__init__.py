"""Works out the edits of the commands that change files, and proves each by rendering.

`set_pin`, `promote` and `adopt` each make goals. The `editor` tries the `places` where a
`pin_field` may be, until one passes the `proof`. A
`rollback` takes its version from `last_stable`, and its lines from `restore`.
`images` gives a wave other versions of its images.
`cautions` says why an edit may not last, or may deploy nothing.

It returns the new files and writes nothing: that is `repo.git.saving`.
"""
