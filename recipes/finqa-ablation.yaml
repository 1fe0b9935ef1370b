# A small, short run of the generator alone, on the shipped retriever's facts; see benchmarks/table_ablation.py.
dataset: finqa
output_dir: runs/finqa-ablation
model_name_or_path: cross-encoder/ms-marco-MiniLM-L12-v2
retriever: mgcc-finqa
encoder_layers: 6
vocab_size: 8000
num_train_epochs: 4
eval_every_epochs: 4
per_device_train_batch_size: 32
learning_rate: 2.0e-4
warmup_ratio: 0.06
weight_decay: 0.05
drill_share: 0.25
dataloader_num_workers: 2
