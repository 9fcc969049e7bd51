"""The exact throughput of each design of a flow line, from its Markov chain.

Three stations in series have exponential service, with whole rates that sum to 20. The last two
hold 20 jobs between them, those in service included. A finished job with nowhere to go blocks its
station.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy.sparse import coo_array


def throughput(rates, rooms):
    # A count one above a station's room means that the station before it is blocked.
    second, third = np.indices((rooms[0] + 2, rooms[1] + 2)).reshape(2, -1)
    # A job that is blocked in the second station still takes room there.
    is_blocked = third > rooms[1]
    is_state = second + is_blocked <= rooms[0] + 1
    number = np.cumsum(is_state) - 1
    moves = [
        (second + is_blocked <= rooms[0], rooms[1] + 2, rates[0]),
        ((second > 0) & ~is_blocked, 1 - (rooms[1] + 2), rates[1]),
        (third > 0, -1, rates[2]),
    ]
    rows, columns, values = [], [], []
    for can_move, step, rate in moves:
        start = np.flatnonzero(can_move & is_state)
        rows += [*number[start + step], *number[start]]
        columns += [*number[start], *number[start]]
        values += [rate] * len(start) + [-rate] * len(start)
    balance = coo_array((values, (rows, columns)), dtype=float).toarray()
    balance[0] = 1  # one equation is redundant, and the chances add up to 1
    chance = np.linalg.solve(balance, np.arange(len(balance)) == 0)
    return rates[2] * chance[third[is_state] > 0].sum()


@cache
def throughputs():
    rates = [(a, b, 20 - a - b) for a, b in product(range(1, 19), repeat=2) if a + b < 20]
    return np.array([throughput(own, (room, 20 - room)) for own in rates for room in range(1, 20)])
