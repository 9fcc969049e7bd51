"""Fit a drug's absorption and elimination to eleven blood samples, and forecast the next day.

The concentrations of theophylline are those of the first subject in a study by Upton, as given in
Boeckmann, Sheiner and Beal's NONMEM Users Guide (1994).
"""

import argparse

import numpy as np
from scipy import stats
from scipy.integrate import solve_ivp

import krigo as kg

DOSE = 4.02  # mg/kg
HOURS = [0, 0.25, 0.57, 1.12, 2.02, 3.82, 5.1, 7.03, 9.05, 12.12, 24.37, 36, 48]
# In mg/l. The last two were not measured, so the fit forecasts them.
MEASURED = [0.74, 2.84, 6.57, 10.5, 9.66, 8.58, 8.36, 7.47, 6.89, 5.94, 3.28, np.nan, np.nan]


def concentration(absorption, clearance, volume):
    def slope(t, amounts):
        absorbed = absorption * amounts[0]
        return -absorbed, absorbed - clearance / volume * amounts[1]

    return solve_ivp(slope, (0, 48), [DOSE, 0], t_eval=HOURS, rtol=1e-8).y[1] / volume


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=int, default=50)
    parser.add_argument("--report", help="an .html file to write")
    args = parser.parse_args()
    space = {
        "absorption": kg.Real(0.3, 10, log=True),  # per hour
        "clearance": kg.Real(0.005, 0.2, log=True),  # l/h/kg
        "volume": stats.lognorm(0.3, scale=0.45),  # l/kg, as is known from other patients
    }
    fit = kg.calibrate(concentration, space, MEASURED, budget=args.budget, seed=0)
    print(fit)
    draws = fit.draws()
    low, high = (np.log(2) * draws["volume"] / draws["clearance"]).quantile([0.05, 0.95])
    print(f"\nThe half-life is {low:.0f} to {high:.0f} hours.")
    print(fit.predict().set_axis(HOURS).tail(3).round(2))
    if args.report:
        fit.report(args.report)
    return fit


if __name__ == "__main__":
    main()
