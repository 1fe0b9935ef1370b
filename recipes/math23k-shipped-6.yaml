# real4mwp-math23k: the sixth stage, on the fifth's data. It ends at a high learning rate, for the seventh to go on from.
dataset: math23k
output_dir: runs/math23k-shipped-6
prepared_dir: runs/math23k-prepared-5
model_name_or_path: runs/math23k-shipped-5
mixture: {problems: 1200, rewritten: 1500, altered: 1200, reversed: 3500, curriculum: 9000, lessons: 500, unanswerable: 80}
focus: 0.75
max_train_steps: 360
eval_every_epochs: 5
per_device_train_batch_size: 100
optimizer: soap
learning_rate: 7.0e-4
final_learning_rate: 6.0e-4
warmup_ratio: 0.09
average_decay: 0.98
hidden_dropout_prob: 0.0
label_smoothing: 0.0
word_noise: 0.02
inductive_weight: 0.5
analogue_dropout: 0.5
analogue_variation: 0.85
seed: 47
