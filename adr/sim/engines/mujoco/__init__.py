"""MuJoCo, the second engine: it stands in for hardware, and checks what PyBullet taught."""
