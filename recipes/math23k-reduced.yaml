# The size of the ablations and the five folds: BERT's first four layers, on Math23K alone.
dataset: math23k
output_dir: runs/math23k-reduced
model_name_or_path: google-bert/bert-base-chinese
prune_vocabulary: true
num_hidden_layers: 4
num_train_epochs: 14
eval_every_epochs: 7
per_device_train_batch_size: 112
learning_rate: 2.5e-4
