"""95% confidence intervals of a success rate and of a mean, from counts and sums."""

from scipy.special import stdtrit

from adr.core.estimate import Z_95

Interval = tuple[float, float, float] | tuple[None, None, None]  # An estimate, and its two ends


def wilson_interval(successes: float, count: float) -> Interval:
    if not count:
        return None, None, None
    middle = (successes + Z_95**2 / 2) / (count + Z_95**2)
    variance = successes * (count - successes) / count + Z_95**2 / 4
    half_width = Z_95 * variance**0.5 / (count + Z_95**2)
    return successes / count, max(middle - half_width, 0.0), min(middle + half_width, 1.0)


def student_interval(mean: float, squared_deviations: float, count: float) -> Interval:
    if count < 2:
        return None, None, None
    standard_error = (max(squared_deviations, 0) / (count - 1) / count) ** 0.5
    half_width = float(stdtrit(count - 1, 0.975)) * standard_error
    return mean, mean - half_width, mean + half_width
