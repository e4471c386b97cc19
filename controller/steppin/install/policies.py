"""The admission policies of an install."""

from steppin.core.admission.policies import own_writes_policy, pin_writers_policy
from steppin.install.options import ADMISSION_LABELS, Options
from steppin.kube.resources import Json


def policies(options: Options) -> list[Json]:
    found = [*own_writes_policy(options.identity, options.watch_namespaces)]
    if options.pin_writers:
        found += pin_writers_policy(
            options.pin_writers,
            options.break_glass_groups,
            options.argo_identities,
            options.identity,
            options.watch_namespaces,
        )
    for each in found:
        each["metadata"]["labels"] = dict(ADMISSION_LABELS)
    return found
