"""The order in which lope visits a batch, mirroring src/formula/random.h and src/algo/streams.h."""

WORD = 0xFFFFFFFF
FOR_SHUFFLING = 3


def threefry(key, x, y):
    keys = [*key, key[0] ^ key[1] ^ 0x1BD11BDA]
    x, y = (x + keys[0]) & WORD, (y + keys[1]) & WORD
    for group in range(1, 6):
        for turn in [13, 15, 26, 6] if group % 2 else [17, 29, 16, 24]:
            x = (x + y) & WORD
            y = ((y << turn | y >> (32 - turn)) & WORD) ^ x
        x, y = (x + keys[group % 3]) & WORD, (y + keys[(group + 1) % 3] + group) & WORD
    return x, y


def scramble(x):
    x = (x ^ x >> 16) * 0x85EBCA6B & WORD
    x = (x ^ x >> 13) * 0xC2B2AE35 & WORD
    return x ^ x >> 16


def permutation(choice, count):
    bits = (count - 1).bit_length()
    mask, shift = (1 << bits) - 1, (bits + 1) // 2
    first = scramble(choice & WORD)
    second = scramble((first + 0x9E3779B9) & WORD)
    rounds = [
        (first, second >> 15 | 1),
        (second, first >> 15 | 1),
        (first >> 7, 0x2C1B3C6D),
        (second >> 7, 0x297A2D39),
    ]

    def send(x):
        for addend, factor in rounds:
            x = (x + addend) * factor & mask
            x ^= x >> shift
        return x if x < count else send(x)

    order = [send(index) for index in range(count)]
    assert sorted(order) == list(range(count))
    return order


def epochs(seed, earlier_updates, count, number):
    """`number` shuffles of range(count), end to end."""
    key = threefry((seed & WORD, seed >> 32), FOR_SHUFFLING, 0)
    choice, _ = threefry(key, earlier_updates, 0)
    return [index for epoch in range(number) for index in permutation(choice + epoch, count)]
