"""Every constant of the detector. docs/monitor-method.md states the method.

"Tuned" means chosen on the tuning streams of `python -m benchmarks.monitor_real`, and "simulated"
means checked by `python -m benchmarks.monitor_false_alarms`.
"""

# The reference

MARKS = 128
# It takes every value up to this size (or a fifth of the period), then every fifth until it is
# ten times as large, and then none: a growing reference loses its noise but soaks up a creep.
# For that reason a full one also rests for a period after an alert.
FULL_REFERENCE = 20_000
# Evidence of rare outliers at which a small one pauses, so as not to soak them up. It misses no
# more than this multiple of its size, or its own noise would pass for a change. Simulated.
SUSPICIOUS, LONGEST_WAIT = 3000.0, 2.0
# Errors that take no more distinct values than this, such as 0 or 1, have no outliers.
FEW_VALUES = 8

# Values against values

# Nats per value, from a change that takes 10,000 values to find to one that takes 300.
STRENGTHS = (0.0002, 0.001, 0.005, 0.025)
# The evidence overshoots, so this share of the period gives the first false alarm after a period or
# more. A reference that is low by chance would soon give another, so for a period after an alert
# it is the second share. Ranks are uniform under every law, so what was simulated holds for all.
THRESHOLD, WARY_THRESHOLD = 0.7, 4.0
# Evidence fades at this rate per period; otherwise a constant stream would raise an alert.
FADING = 3.0
# An alert's evidence is capped at this multiple of the threshold, and it clears at this share of
# it. The span is 11.5 nats, about what it takes to reach the default threshold: as long to clear
# as to fire. A false alert seldom gets far above the threshold, and so clears sooner.
VALUE_CAP, VALUE_CLEAR = 1e4, 0.1
# The cap is reached at so many nats a value, so that the alert for a short burst is short. Tuned.
VALUE_GROWTH = 0.01
# The cap leaves every change this share, so that a milder one can take over from a severe one.
VALUE_FLOOR = 0.002
# Within so many values of being above the threshold it must fall to this share, or a dip would
# often clear an alert that then fires again at once. Simulated.
SUDDEN, SUDDEN_CLEAR = 300, 0.003
# Nats per value by which an alert must be kept up, which bounds the length of a false one. The
# reference adds 1/n, twice what its own noise is expected to give.
UPKEEP = 0.0015

# Whether errors cluster

# So that no single value dominates: −log p of one value in 400.
LARGEST_SURPRISE = 6.0
# Standard errors that prove clustering: a chance of about 1 in 700 at each length.
CLUSTERED = 3.0
# Up to so many alerts a period, of up to so many values, are incidents, whose ups and downs prove
# nothing. More or longer ones may be clustering that is not yet known.
INCIDENTS, LONGEST_INCIDENT = 4.0, 10_000
# One pair of windows counts up to three standard deviations, so an incident is not clustering.
LARGEST_CONTRAST = 9.0
# False alarms come from the worst bursts, which outrun the variance by this much. Simulated.
DISCOUNT_MARGIN = 2.5

# The length of a spell

# Windows slide by a quarter of their length, which doubles from about 32 values to 65,536.
STEPS, SHORTEST_STEP, LENGTHS = 4, 8, 12
# A length is judged once the history holds so many windows of it, and stops learning at so many.
FEWEST_SPELLS, MOST_SPELLS = 6.5, 1000
# Neighbouring windows must be correlated by more than this, with so many standard errors to spare,
# for the spell to grow. Tuned.
LEAST_CORRELATION, CORRELATED = 0.2, 2.0
# Longer spells follow Student's law more closely. So a short one is doubled for as long as the
# history holds so many windows, up to so many values or a day. Simulated.
PLENTY_OF_SPELLS, LONG_ENOUGH = 60, 300
# With timestamps, slower swings than this many days are drift.
LONGEST_SPELL_DAYS = 4
# What has been learnt is reviewed whenever the history has grown by this share, within bounds.
REVIEW_SHARE, SOONEST_REVIEW, LATEST_REVIEW = 1 / 16, 128, 20_000

# Spells against spells

# Added to each error, in units of the baseline's mean, so that tiny ones do not rule. Tuned.
SMALL_ERROR = 0.1
# A spike is measured against the next value and the running mean of so many before it. Tuned.
NEIGHBOURS = 8
# The changes that are looked for: all errors grow by a factor; a bias, in mean errors; bad spells
# become the rule, or spikes grow, by so many standard deviations. Tuned.
FACTORS = (1.25, 1.5, 2.5, 8.0)
BIASES = (0.4, 0.7, 1.0, 1.4)
BAD_SPELLS = (2.0,)
SPIKES = (1.5, 4.0)
# Spikes raise the root mean square too, by this share as many standard deviations. Tuned.
SPIKES_IN_SQUARES = 0.3
# Added to the scores' variances as a share, since their correlations are close to 1. Tuned.
RIDGE = 0.02
# Bad days are heavy-tailed: Student's law, before the loss for a short history. Tuned.
FREEDOM = 30.0
# A spell is learnt as at most so many standard deviations from the mean.
LARGEST_LEARNT = 4.0
# The threshold is `false_alarm_period` over this, in spells: 1,000 by default. Tuned.
VALUES_PER_SPELL, LOWEST_SPELL_THRESHOLD = 100.0, 25.0
# Above the threshold, evidence grows at most so many times a spell, up to a cap. So the alert for
# one bad day soon clears, and that for a lasting change outlives a good day. Tuned.
SPELL_GROWTH, SPELL_CAP = 1.5, 100.0
# The evidence that ends an alert is lower by a hold: so many nats for each spell that it took to
# fire, up to a number, and for each spell above the threshold. Tuned.
HOLD_PER_RISE, LONGEST_RISE, HOLD_PER_SPELL = 0.25, 10.0, 0.7
# The first few nats do not count, nor any beyond a bound. It fades by a share with each spell below
# the threshold, so a change that returns is held for longer. Tuned.
HOLD_AFTER, LONGEST_HOLD, HOLD_FADING = 2.0, 2.3, 0.03

# A surge

# Its window is a spell, up to this share of a day; without timestamps, one halved so many times.
SURGE_HALVINGS, SURGE_DAYS = 2, 0.5
# Its root mean square is so many times the usual one and so many standard deviations above it, and
# its geometric mean so many times the usual one. Tuned.
SURGE_FACTOR, SURGE_SPREADS, SURGE_TYPICAL = 4.0, 5.0, 2.0
# Beyond this threshold for spells, the default, the root mean square must grow as a power of it:
# the worst of so many windows does, if their tail has an index of 4.
SURGE_THRESHOLD, SURGE_POWER = 1000.0, 0.25

# Extreme errors

# An episode ends after this many values without one, or after a spell or a day if that is sooner.
LONGEST_PAUSE, SHORTEST_PAUSE = 1000, 50
# The level aims at a period longer by a factor between these, the larger the further it
# extrapolates. That covers the laws on which a predictive level errs low. Simulated.
LEAST_MARGIN, MOST_MARGIN = 1.5, 4.0
# The level's fit takes so many values. Clustered ones are thinned by this power of the discount,
# since extremes come in far shorter bursts than the ranks that the discount is for. Simulated.
SMALLEST_FIT, LARGEST_FIT, THINNING = 100, 100_000, 0.25
# So many values that were extreme do not raise the level; more show that it was too low.
FEW_EXTREMES = 3
# Nor do values that stand apart, if by the others only one sample in so many reaches them.
OUT_OF_REACH = 20
# A warm-up is fitted once it has so many distinct values: mostly zeros say nothing of a tail.
FEWEST_DISTINCT = 50

# Glitches

# The largest values are glitches if a Pareto tail has so wide a gap below them with this chance.
# Before there is a baseline they raise an alert, and need the second.
GLITCH_CHANCE, GROSS_CHANCE = 1e-3, 1e-5
# The usual gap is the mean of those among the top quarter of the values, within these numbers.
FEWEST_GAPS, MOST_GAPS = 3, 60
# As factors: a few glitches are at least twice as large as the rest. More of them, up to a share
# of the values, must stand further off. A thousand times is a glitch in any sample.
FEW_GLITCHES, LEAST_GAP, CERTAIN_GAP = 10, 2.0, 1000.0
LEAST_GAP_BY_SHARE = {0.01: 10.0, 0.05: 100.0}

# The severity of a drift

# It is judged on so many of the latest values, or on a spell or a day if that is longer, and on no
# fewer than so many while the drift is young. The largest few are capped, as they would rule it.
RECENT, FEWEST_RECENT, CAPPED = 500, 100, 3

# Limits

# A chance gives way to a count that would be so unlikely, were it right.
CONTRADICTED = 1e-3
