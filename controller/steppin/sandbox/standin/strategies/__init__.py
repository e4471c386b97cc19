"""One pass over a Rollout under each of its two strategies."""
