# x-io's IMU; docs/benchmarks.md has the source of its log. Sensors at rest need no robot.
parameters:
  sensor.gyro_x.noise:          {limits: [0, 0.02]}
  sensor.gyro_x.bias:           {limits: [-0.02, 0.02]}
  sensor.accelerometer_z.noise: {limits: [0, 0.3]}
columns:  # The headers name their units.
  Gyroscope X: gyro_x
  Gyroscope Y: gyro_y
  Gyroscope Z: gyro_z
  Accelerometer X: accelerometer_x
  Accelerometer Y: accelerometer_y
  Accelerometer Z: accelerometer_z
