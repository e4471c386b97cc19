"""What the clusters say of a repository's targets, read live or from files that `status` wrote."""
