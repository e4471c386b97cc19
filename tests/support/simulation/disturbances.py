"""What a cluster does to a release, apart from Git. Each may come at any point in one."""

from tests.support.manifests import POD_HASH, service


def slow_pods(world):
    world.pod_pace = 0.05


def unready_new_pods(world):
    _make_unready(world, "currentPodHash")


def unready_stable_pods(world):
    _make_unready(world, "stableRS")


def evict_a_new_pod(world):
    _evict(world, "currentPodHash")


def evict_a_stable_pod(world):
    _evict(world, "stableRS")


def autoscale(world):
    replicas = world.random.randint(1, world.most_replicas)
    world.store.patch("Rollout", "web", {"spec": {"replicas": replicas}})


def delete_the_new_replica_set(world):
    new = _replica_set(world, "currentPodHash")
    if new and new is not _replica_set(world, "stableRS"):
        world.store.delete("ReplicaSet", new["metadata"]["name"])


def delete_the_stable_replica_set(world):
    if stable := _replica_set(world, "stableRS"):
        world.store.delete("ReplicaSet", stable["metadata"]["name"])


def make_a_service_again(world):
    """Only the switch webhook withstands this, and it fails open."""
    if not world.steppin.up:
        return
    name = world.random.choice(sorted(world.store.objects["Service"]))
    world.store.delete("Service", name)
    world.store.create(service(name))


def restore_with_no_status(world):
    world.store.overwrite("Rollout", "web", {"status": None})


def _replica_set(world, field):
    replica_sets = world.store.objects["ReplicaSet"].values()
    wanted = world.status.get(field)
    return next((rs for rs in replica_sets if rs["metadata"]["labels"][POD_HASH] == wanted), None)


def _make_unready(world, field):
    if replica_set := _replica_set(world, field):
        world.unready[replica_set["metadata"]["name"]] = world.random.randint(1, 3)


def _evict(world, field):
    replica_set = _replica_set(world, field)
    if replica_set and (up := replica_set.get("status", {}).get("availableReplicas")):
        status = {"readyReplicas": up - 1, "availableReplicas": up - 1}
        world.store.patch("ReplicaSet", replica_set["metadata"]["name"], {"status": status})
