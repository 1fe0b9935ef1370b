# A 6-layer model, cut down from the checkpoint of math23k-base.yaml, and distilled from it on the same prepared data.
dataset: math23k
output_dir: runs/math23k-distilled
prepared_dir: runs/math23k-prepared
teacher: runs/math23k-base
num_hidden_layers: 6
hidden_size: 448
intermediate_size: 1024
int8_storage: true
mixture:
  {problems: 12000, rewritten: 14000, altered: 6000, converted: 5000, reversed: 11000, curriculum: 40000,
   composed: 12000, lessons: 5000, unanswerable: 1000, distorted: 14000}
analogue_variation: 0.85
num_train_epochs: 30
eval_every_epochs: 5
per_device_train_batch_size: 192
learning_rate: 7.0e-4
weight_decay: 0.05
hidden_dropout_prob: 0.03
label_smoothing: 0.0
inductive_weight: 0.5
word_noise: 0.05
average_decay: 0.998
torch_compile: true
dataloader_num_workers: 4
