# A small model, cut down from the checkpoint of math23k-base.yaml, and distilled from it on rows it has not seen.
dataset: math23k
output_dir: runs/math23k-distilled
prepared_dir: runs/math23k-prepared-distilled
teacher: runs/math23k-base
num_hidden_layers: 5
hidden_size: 384
intermediate_size: 1024
int8_storage: true
generate:
  {rewritten: 450000, altered: 200000, converted: 120000, reversed: 300000, curriculum: 900000, composed: 220000,
   lessons: 150000, unanswerable: 30000, distorted: 600000}
mixture:
  {problems: 60000, rewritten: 120000, altered: 50000, converted: 25000, reversed: 85000, curriculum: 220000,
   composed: 50000, lessons: 32000, unanswerable: 5000, distorted: 130000}
focus: 0.5
analogue_dropout: 0.2
analogue_variation: 0.7
num_train_epochs: 14
eval_every_epochs: 2
per_device_train_batch_size: 512
optimizer: soap
learning_rate: 1.2e-3
weight_decay: 0.05
warmup_ratio: 0.02
hidden_dropout_prob: 0.03
label_smoothing: 0.0
inductive_weight: 0.5
word_noise: 0.06
average_decay: 0.998
checkpointing_minutes: 2
torch_compile: true
dataloader_num_workers: 4
seed: 43
