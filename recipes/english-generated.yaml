# The first stage of mawps.yaml: a small English encoder learns to write equations, on the project's own templates.
dataset: english-generated
output_dir: runs/english-generated
model_name_or_path: sentence-transformers/all-MiniLM-L6-v2
num_hidden_layers: 4
num_train_epochs: 2
per_device_train_batch_size: 64
optimizer: soap
learning_rate: 6.0e-4
hidden_dropout_prob: 0.0
label_smoothing: 0.0
word_noise: 0.05
analogue_dropout: 0.6
