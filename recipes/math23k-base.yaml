# Base size, on Math23K's training split and what the project writes. It is the teacher of math23k-distilled.yaml.
dataset: math23k
output_dir: runs/math23k-base
prepared_dir: runs/math23k-prepared-base
model_name_or_path: google-bert/bert-base-chinese
prune_vocabulary: true
word_tokens: 700
word_links: true
generate:
  {rewritten: 200000, altered: 70000, converted: 50000, reversed: 120000, curriculum: 400000, composed: 110000,
   lessons: 60000, unanswerable: 14000}
mixture:
  {problems: 60000, rewritten: 60000, altered: 20000, converted: 11000, reversed: 34000, curriculum: 100000,
   composed: 22000, lessons: 11000, unanswerable: 2200}
focus: 0.5
analogue_dropout: 0.2
analogue_variation: 0.7
num_train_epochs: 12
eval_every_epochs: 3
per_device_train_batch_size: 320
learning_rate: 1.4e-4
weight_decay: 0.05
warmup_ratio: 0.04
label_smoothing: 0.0
inductive_weight: 0.5
word_noise: 0.04
average_decay: 0.999
checkpointing_minutes: 30
torch_compile: true
dataloader_num_workers: 2
