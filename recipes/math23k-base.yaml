# Base size, on Math23K's training split and what the project writes. It is the teacher of math23k-distilled.yaml.
dataset: math23k
output_dir: runs/math23k-base
prepared_dir: runs/math23k-prepared
model_name_or_path: google-bert/bert-base-chinese
prune_vocabulary: true
generate: {rewritten: 160000, reversed: 130000, curriculum: 360000, lessons: 70000, unanswerable: 24000, distorted: 120000}
mixture: {problems: 21000, rewritten: 22000, reversed: 18000, curriculum: 38000, lessons: 7000, unanswerable: 2000}
num_train_epochs: 14
eval_every_epochs: 2
per_device_train_batch_size: 112
learning_rate: 1.0e-4
label_smoothing: 0.02
inductive_weight: 0.5
word_noise: 0.03
average_decay: 0.998
torch_compile: true
dataloader_num_workers: 3
