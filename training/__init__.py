"""The training job: rows to train on, fitting, calibration, tuning the market filter, scoring and the gate."""
