# English. Add --fold 0 to 4 for MAWPS; with --dataset svamp it trains on all of MAWPS.
dataset: mawps
output_dir: runs/mawps
model_name_or_path: sentence-transformers/all-MiniLM-L12-v2
generate: {rewritten: 12000}
mixture: {problems: 700, rewritten: 1400}
num_train_epochs: 24
eval_every_epochs: 8
per_device_train_batch_size: 64
learning_rate: 2.5e-4
label_smoothing: 0.02
word_noise: 0.05
