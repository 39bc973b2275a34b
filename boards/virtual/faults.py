"""What a bad cable does."""

import random


class Faults:
    """Loses, adds or corrupts about one byte in 1 / `rate`, and counts them."""

    def __init__(self, rate: float, seed: str) -> None:
        self.count = 0
        self._rate = rate
        self._random = random.Random(seed)

    def apply(self, data: bytes) -> bytes:
        if not self._rate:
            return data
        result = bytearray()
        for octet in data:
            if self._random.random() >= self._rate:
                result.append(octet)
                continue
            self.count += 1
            noise = self._random.randrange(1, 256)
            result.extend(self._random.choice([(), (noise, octet), (octet ^ noise,)]))
        return bytes(result)
