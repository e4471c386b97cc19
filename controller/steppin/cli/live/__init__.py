"""What the clusters say of targets: read side by side, or from files that `status` wrote."""
