# real4mwp-math23k: the sixth stage, which adds word links. It reads the data of math23k-base.yaml: prepare that first.
dataset: math23k
output_dir: runs/math23k-shipped-6
prepared_dir: runs/math23k-prepared-base
model_name_or_path: runs/math23k-shipped-5
word_links: true
mixture:
  {problems: 2600, rewritten: 2600, altered: 1500, converted: 1200, reversed: 2500, curriculum: 10400, composed: 3200,
   lessons: 1000, unanswerable: 100}
focus: 0.75
num_train_epochs: 8
eval_every_epochs: 4
per_device_train_batch_size: 100
optimizer: soap
learning_rate: 7.0e-4
warmup_ratio: 0.015
hidden_dropout_prob: 0.0
label_smoothing: 0.0
word_noise: 0.02
inductive_weight: 0.5
analogue_dropout: 0.5
analogue_variation: 0.85
seed: 48
