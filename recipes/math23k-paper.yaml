# The settings of Huang et al. (2021).
dataset: math23k
output_dir: runs/math23k-paper
model_name_or_path: google-bert/bert-base-chinese
num_train_epochs: 80
per_device_train_batch_size: 6
learning_rate: 2.0e-5
label_smoothing: 0.1
inductive_weight: 1.0
analogue_dropout: 0.0
analogue_sampling: 0.0
