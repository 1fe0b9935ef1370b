# English. Add --fold 0 to 4 for MAWPS; with --dataset svamp it trains on all of MAWPS.
dataset: mawps
output_dir: runs/mawps
model_name_or_path: sentence-transformers/all-MiniLM-L6-v2
num_train_epochs: 40
eval_every_epochs: 10
per_device_train_batch_size: 48
learning_rate: 3.0e-4
label_smoothing: 0.02
word_noise: 0.05
