# The size of the ablations and the five folds: BERT cut to four layers of width 128, on Math23K alone.
dataset: math23k
output_dir: runs/math23k-reduced
model_name_or_path: google-bert/bert-base-chinese
prune_vocabulary: true
num_hidden_layers: 4
hidden_size: 128
intermediate_size: 256
num_train_epochs: 3
eval_every_epochs: 3
per_device_train_batch_size: 64
optimizer: soap
learning_rate: 3.0e-3
hidden_dropout_prob: 0.0
label_smoothing: 0.0
analogue_dropout: 0.5
