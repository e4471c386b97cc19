"""GitHub, GitLab and Gitea, behind the few calls that `propose` and `plan --comment` make."""
