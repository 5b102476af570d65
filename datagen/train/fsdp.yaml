# Shards the weights, their gradients and Adam's state among the GPUs of one machine:
#   accelerate launch --config_file datagen/train/fsdp.yaml --num_processes 8 --no_python datagen train data/samples
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
num_machines: 1
num_processes: 8
mixed_precision: bf16
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_reshard_after_forward: true
  # The first process alone reads the weights, and sends the others their shards.
  fsdp_cpu_ram_efficient_loading: true
  # A checkpoint then also resumes on another number of GPUs.
  fsdp_state_dict_type: FULL_STATE_DICT
