"""Takes all the memory that it can."""

hoard: list[bytearray] = []
while True:
    hoard.append(bytearray(1 << 20))
