# English, after english-generated.yaml. Add --fold 0 to 4 for MAWPS; with --dataset svamp it trains on all of MAWPS.
dataset: mawps
output_dir: runs/mawps
model_name_or_path: runs/english-generated
retriever: word2vec
generate: {rewritten: 4000}
mixture: {problems: 1400, rewritten: 1300, starter: 500}
num_train_epochs: 3
eval_every_epochs: 3
per_device_train_batch_size: 48
optimizer: soap
learning_rate: 3.0e-4
hidden_dropout_prob: 0.0
label_smoothing: 0.0
word_noise: 0.05
analogue_dropout: 0.6
