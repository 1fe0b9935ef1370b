# real4mwp-math23k: a short last stage after math23k-shipped-3.yaml, mostly on generated rows.
dataset: math23k
output_dir: runs/math23k-shipped-4
prepared_dir: runs/math23k-prepared
model_name_or_path: runs/math23k-shipped-3
mixture: {problems: 3000, rewritten: 9000, reversed: 9000, curriculum: 14000, lessons: 800, unanswerable: 300}
num_train_epochs: 1
per_device_train_batch_size: 128
optimizer: soap
learning_rate: 2.5e-4
hidden_dropout_prob: 0.0
label_smoothing: 0.0
word_noise: 0.05
analogue_dropout: 0.75
seed: 45
