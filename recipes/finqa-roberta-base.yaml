# Base size, for a GPU. This recipe has not been run, and its settings are untuned.
dataset: finqa
output_dir: runs/finqa-roberta-base
model_name_or_path: FacebookAI/roberta-base
retriever_layers: 12
num_train_epochs: 20
eval_every_epochs: 2
per_device_train_batch_size: 32
learning_rate: 5.0e-5
warmup_ratio: 0.06
weight_decay: 0.05
average_decay: 0.997
drill_share: 0.25
retrieval_share: 0.25
dataloader_num_workers: 4
