"""What is simulated: the robot description, and the quantities that parameters can vary."""
