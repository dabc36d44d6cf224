# For stable_baselines.py. Without a robot or a task, the names are yours to choose.
parameters:
  length:    {limits: [0.05, 5], nominal: 0.5, scale: log}   # half of the pole, in m
  force_mag: {limits: [1, 100], nominal: 10, scale: log}     # N
