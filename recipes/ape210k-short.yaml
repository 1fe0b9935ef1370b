# A short check that Ape210K is learned: pass 4,000 of its rows as --train_file and 1,000 others as --validation_file.
output_dir: runs/ape210k-short
model_name_or_path: google-bert/bert-base-chinese
prune_vocabulary: true
num_hidden_layers: 4
hidden_size: 256
intermediate_size: 512
num_train_epochs: 8
eval_every_epochs: 2
per_device_train_batch_size: 48
optimizer: soap
learning_rate: 1.5e-3
hidden_dropout_prob: 0.0
label_smoothing: 0.0
analogue_dropout: 0.7
