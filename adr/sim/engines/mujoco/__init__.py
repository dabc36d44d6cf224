"""MuJoCo. It stands in for hardware, and checks what PyBullet taught."""
