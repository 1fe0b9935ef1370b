# real4mwp-math23k: a short second stage after math23k-shipped-1.yaml, mostly on generated rows that it has not seen.
dataset: math23k
output_dir: runs/math23k-shipped-2
prepared_dir: runs/math23k-prepared
model_name_or_path: runs/math23k-shipped-1
mixture: {problems: 3000, rewritten: 4000, reversed: 3000, curriculum: 14000, lessons: 2000, unanswerable: 300}
num_train_epochs: 1
per_device_train_batch_size: 32
learning_rate: 2.0e-4
hidden_dropout_prob: 0.0
label_smoothing: 0.0
word_noise: 0.0
analogue_dropout: 0.5
seed: 43
