"""Credit scorecards: binning, fitting, scoring and validation."""
