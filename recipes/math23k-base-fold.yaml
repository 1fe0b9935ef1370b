# One of the five folds at base size: math23k-base.yaml at about a tenth of its length, mostly on Math23K's own rows.
dataset: math23k
output_dir: runs/math23k-base-fold
model_name_or_path: google-bert/bert-base-chinese
prune_vocabulary: true
word_links: true
generate: {rewritten: 70000, altered: 25000, reversed: 45000, curriculum: 60000}
mixture: {problems: 35000, rewritten: 15000, altered: 5000, reversed: 9000, curriculum: 12000}
focus: 0.5
analogue_dropout: 0.5
analogue_variation: 0.6
num_train_epochs: 5
eval_every_epochs: 5
per_device_train_batch_size: 192
learning_rate: 2.0e-4
warmup_ratio: 0.06
label_smoothing: 0.0
word_noise: 0.02
checkpointing_minutes: 30
torch_compile: true
dataloader_num_workers: 2
