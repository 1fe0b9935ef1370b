# The first stage of real4mwp-math23k: a small model, cut from BERT and trained directly.
dataset: math23k
output_dir: runs/math23k-shipped-1
prepared_dir: runs/math23k-prepared
model_name_or_path: google-bert/bert-base-chinese
prune_vocabulary: true
num_hidden_layers: 4
hidden_size: 448
intermediate_size: 1024
int8_storage: true
generate: {rewritten: 160000, reversed: 130000, curriculum: 360000, lessons: 70000, unanswerable: 24000, distorted: 120000}
mixture: {problems: 21000, curriculum: 8000, lessons: 1200, unanswerable: 300}
num_train_epochs: 5
per_device_train_batch_size: 32
learning_rate: 5.0e-4
hidden_dropout_prob: 0.0
label_smoothing: 0.0
analogue_dropout: 0.5
