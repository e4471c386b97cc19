"""AnalysisRuns and Experiments: how a Rollout starts them, and how each runs to its verdict."""
