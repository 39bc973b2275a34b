"""The C driver through which a CPU uses a core on a register bus."""
