# The shipped mgcc-finqa: 11 layers of a MiniLM-size encoder, under 25 MB.
dataset: finqa
output_dir: runs/finqa-minilm
model_name_or_path: intfloat/e5-small-v2
encoder_layers: 11
retriever_layers: 7
vocab_size: 8000
int8_storage: true
num_train_epochs: 15
eval_every_epochs: 8
per_device_train_batch_size: 48
learning_rate: 1.5e-4
warmup_ratio: 0.06
weight_decay: 0.05
average_decay: 0.997
drill_share: 0.25
retrieval_share: 0.25
dataloader_num_workers: 5
