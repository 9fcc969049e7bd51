"""Which staffing of a help desk is cheapest and meets the service level, at each rate of calls?

A SimPy model of one day compares four policies on the same callers. Needs SimPy.

    python examples/staffing.py
    python examples/staffing.py --percentile 95 --budget 8000

The limit on late answers is for the average day, or with a percentile for that share of the days.
"""

import argparse
from functools import partial

import simpy

import krigo as kg

HOURS = 8.0  # that the line is open; whoever is waiting then is still served
MEAN_CALL = 0.2  # hours
WAGE, ON_CALL_WAGE, WAITING_COST = 25.0, 60.0, 40.0  # for an hour
PATIENCE, MOST_LATE = 10 / 60, 0.2  # at most a fifth wait ten minutes
LONG_QUEUE = 3  # with this many waiting, the next caller goes to the agent on call, if free


def day(rate, rng, *, agents, on_call):
    """A day's cost in wages and waiting, and its share of late answers, at `rate` calls an hour."""
    env = simpy.Environment()
    desk, reserve = simpy.Resource(env, agents), simpy.Resource(env, 1)
    costs, late = [WAGE * agents * HOURS], []

    def call(length):
        arrived = env.now
        overflows = on_call and len(desk.queue) >= LONG_QUEUE and not reserve.count
        with (reserve if overflows else desk).request() as turn:
            yield turn
            late.append(env.now - arrived > PATIENCE)
            costs.append(WAITING_COST * (env.now - arrived) + overflows * ON_CALL_WAGE * length)
            yield env.timeout(length)

    def callers():
        # A call's length is drawn on arrival, not on service, so every policy meets the same day.
        while env.now + (gap := rng.exponential(1 / rate)) < HOURS:
            yield env.timeout(gap)
            env.process(call(rng.exponential(MEAN_CALL)))

    env.process(callers())
    env.run()
    return {"cost": sum(costs), "late": sum(late) / max(len(late), 1)}


POLICIES = {
    "two agents": partial(day, agents=2, on_call=False),
    "two and one on call": partial(day, agents=2, on_call=True),
    "three agents": partial(day, agents=3, on_call=False),
    "four agents": partial(day, agents=4, on_call=False),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--budget", type=int, default=2000, help="how many days to simulate")
    parser.add_argument("--percentile", type=float, help="of the days, those that meet the limit")
    parser.add_argument("--workers", type=int, default=2, help="how many processes share them")
    parser.add_argument("--plot", metavar="FILE", help="save a picture of the costs")
    arguments = parser.parse_args()

    ranking = kg.rank(
        POLICIES,
        {"rate": (4.0, 16.0)},
        objective="cost",
        limits={"late": (None, MOST_LATE)},
        measures=arguments.percentile and {"late": kg.Quantile(arguments.percentile / 100)},
        budget=arguments.budget,
        paired=True,
        workers=arguments.workers,
        seed=0,
    )
    print(ranking)
    print()
    for rule in ranking.rules().to_dict("records"):
        policy = rule["alternative"] or "no policy is sure to do"
        print(f"{rule['rate low']:4.1f} to {rule['rate high']:4.1f} calls an hour: {policy}")
    if arguments.plot:
        ranking.plot().savefig(arguments.plot)
    return ranking


if __name__ == "__main__":
    main()
