# real4mwp-math23k: the third stage, after math23k-shipped-2.yaml.
dataset: math23k
output_dir: runs/math23k-shipped-3
prepared_dir: runs/math23k-prepared
model_name_or_path: runs/math23k-shipped-2
mixture: {problems: 7000, rewritten: 7500, reversed: 4500, curriculum: 11500, lessons: 2500, unanswerable: 300}
num_train_epochs: 5
per_device_train_batch_size: 96
optimizer: soap
learning_rate: 7.0e-4
warmup_ratio: 0.03
hidden_dropout_prob: 0.0
label_smoothing: 0.0
word_noise: 0.02
analogue_dropout: 0.7
seed: 44
