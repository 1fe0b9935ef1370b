# Base size, on Math23K's training split and what the project writes. It is the teacher of math23k-distilled.yaml.
dataset: math23k
output_dir: runs/math23k-base
prepared_dir: runs/math23k-prepared
model_name_or_path: google-bert/bert-base-chinese
prune_vocabulary: true
word_tokens: 700
word_links: true
generate:
  {rewritten: 120000, altered: 60000, converted: 50000, reversed: 100000, curriculum: 400000, composed: 120000,
   lessons: 50000, unanswerable: 12000, distorted: 120000}
mixture:
  {problems: 18000, rewritten: 16000, altered: 6000, converted: 4000, reversed: 11000, curriculum: 38000,
   composed: 10000, lessons: 4000, unanswerable: 1000}
focus: 0.75
analogue_variation: 0.85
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
