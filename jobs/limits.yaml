# The sensitivity table and the limit plot for several signals, sized for two cores.
#
#   curtains-hep limits qcd_1.parquet --config jobs/limits.yaml --out limits \
#       --signal 3200_44=signal_3200_250_250_44.parquet --signal 3500_22=signal_3500_500_100_22.parquet \
#       --signal 3500_33=signal_3500_500_100_33.parquet --signal 4000_42=signal_4000_400_170_42.parquet
#
# For a paper, take the classifier of your scan and remove max_trials. A higher max_trials keeps the trials
# that the folder already holds.
features: substructure
classifier: kernel
cuts: [0.01, 0.001, 0.0003]
limits:
  max_trials: 20
  draws: 4
  # These are examples: the simulated samples come with no luminosity. An acceptance of 1 makes σ×B the cross
  # section of the events that pass the selection.
  luminosity: 140
  acceptance: 1
  systematics: {luminosity: 0.017, signal-model: +0.05/-0.08}
