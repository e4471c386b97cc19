"""An API server in memory, and caches that lag behind it."""

from collections import defaultdict

from steppin.core.model import timestamp
from steppin.sandbox.standin.writes import difference, merge
from tests.support.recording import Moment, version_of


class Refused(Exception):
    """A conflict, a webhook's refusal, or a gate that is down."""


class Store:
    def __init__(self, clock):
        self._clock = clock
        self.objects = defaultdict(dict)
        self.moments = []
        self.admit = lambda kind, old, new, subresource: new

    @property
    def version(self):
        return len(self.moments)

    def get(self, kind, name="web"):
        return self.objects[kind].get(name)

    def create(self, obj):
        kind, name = obj["kind"], obj["metadata"]["name"]
        if self.get(kind, name):
            raise Refused
        born = {
            "uid": f"uid-{self.version}",
            "namespace": "default",
            "generation": 1,
            "creationTimestamp": timestamp(self._clock()),
        }
        return self._store(None, self.admit(kind, None, merge(obj, {"metadata": born}), None))

    def patch(self, kind, name, patch, subresource=None):
        old = self.get(kind, name)
        judged = patch.get("metadata", {}).get("resourceVersion")
        if old is None or judged not in (None, old["metadata"]["resourceVersion"]):
            raise Refused
        new = self.admit(kind, old, merge(old, patch), subresource)
        if new.get("spec") != old.get("spec"):
            new = merge(new, {"metadata": {"generation": old["metadata"]["generation"] + 1}})
        return old if new == old else self._store(old, new)

    def replace(self, obj):
        kind, name = obj["kind"], obj["metadata"]["name"]
        old = self.get(kind, name)
        was, wanted = (
            {"spec": each["spec"], "metadata": {"annotations": each["metadata"].get("annotations")}}
            for each in (old, obj)
        )
        return self.patch(kind, name, difference(was, wanted))

    def overwrite(self, kind, name, patch):
        """As a restore does, which no webhook sees."""
        old = self.get(kind, name)
        self._store(old, merge(old, patch))

    def delete(self, kind, name):
        if old := self.get(kind, name):
            self._store(old, merge(old, {"metadata": {"resourceVersion": "0"}}), deleted=True)

    def _store(self, old, new, deleted=False):
        new = merge(new, {"metadata": {"resourceVersion": str(self.version + 1)}})
        kind, name = new["kind"], new["metadata"]["name"]
        others = {key: each for key, each in self.objects[kind].items() if key != name}
        self.objects = self.objects.copy()
        self.objects[kind] = others if deleted else others | {name: new}
        self.moments.append(Moment(new, old, self.objects))
        return new


class LaggingCache:
    """Each kind has a watch of its own, which only moves forward."""

    def __init__(self, store, random):
        self._store, self._random = store, random
        self._positions = defaultdict(lambda: 1)

    def view(self, kind, lag):
        latest = self._store.version
        position = max(self._positions[kind], latest - self._random.randint(0, lag))
        self._positions[kind] = position
        return dict(self._store.moments[position - 1].objects[kind])

    def view_with(self, own_writes, kind, lag):
        view = self.view(kind, lag)
        for (written_kind, name), obj in own_writes.items():
            if written_kind == kind and version_of(obj) > self._positions[kind]:
                view[name] = obj
        return view
