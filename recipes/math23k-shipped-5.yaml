# real4mwp-math23k: the fifth stage. It prepares its own data, since it adds word tokens to the vocabulary.
dataset: math23k
output_dir: runs/math23k-shipped-5
prepared_dir: runs/math23k-prepared-5
model_name_or_path: runs/math23k-shipped-4
word_tokens: 700
generate: {rewritten: 40000, altered: 20000, reversed: 70000, curriculum: 210000, lessons: 14000, unanswerable: 2000}
mixture: {problems: 3000, rewritten: 2500, altered: 1500, reversed: 4200, curriculum: 12800, lessons: 900, unanswerable: 120}
focus: 0.75
num_train_epochs: 13
eval_every_epochs: 4
per_device_train_batch_size: 128
optimizer: soap
learning_rate: 8.0e-4
warmup_ratio: 0.02
hidden_dropout_prob: 0.0
label_smoothing: 0.0
word_noise: 0.02
analogue_dropout: 0.85
seed: 46
