parameters:
  link.pole_1.mass: {limits: [0.05, 0.5], nominal: 0.1}
  actuator.slider.gain: {limits: [0.5, 1.5], nominal: 1}
adaptation:
  success_return: 60
