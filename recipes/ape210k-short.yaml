# A short check that Ape210K is learned: pass 4,000 of its rows as --train_file and 1,000 others as --validation_file.
# Only the last epoch is scored, so those rows choose nothing.
output_dir: runs/ape210k-short
model_name_or_path: google-bert/bert-base-chinese
prune_vocabulary: true
num_hidden_layers: 4
num_train_epochs: 25
eval_every_epochs: 25
per_device_train_batch_size: 112
learning_rate: 2.5e-4
