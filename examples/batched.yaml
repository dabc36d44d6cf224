# For batched.py.
parameters:
  mass:  {limits: [0.2, 5], nominal: 1, scale: log}   # kg
  delay: {limits: [0, 0.3], nominal: 0}               # s
  color: {limits: [0, 1]}                             # which the simulator ignores
