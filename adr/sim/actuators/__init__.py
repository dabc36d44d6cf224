"""From commands to joint torques: motors, gears and the learned actuator."""
