# A Dask cluster on one machine. From the root of a clone, with the graph in the folder that DATA names:
#
#   export DATA=$PWD/graphs RUN_AS=$(id -u):$(id -g)
#   docker compose -f docker/compose.yaml run --rm gpuasm \
#       cluster edges.parquet --scheduler tcp://scheduler:8786 -o labels.csv
#   docker compose -f docker/compose.yaml down --volumes
#
# Dask runs whatever it is sent. So no port is published, and the network has no route in or out.
name: gpuasm

x-common: &common
  image: gpuasm
  pull_policy: never # a registry's image of that name would be a stranger's
  user: ${RUN_AS:-1000:1000}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [dask]

services:
  # Even with --no-dashboard, Dask serves HTTP on every interface unless it is given an address.
  scheduler:
    <<: *common
    entrypoint: [dask, scheduler]
    command: [--host=scheduler, --port=8786, --no-dashboard, "--dashboard-address=127.0.0.1:8787"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8787/health')"]
      interval: 5s
      retries: 12

  worker:
    <<: *common
    entrypoint: [dask, worker]
    command:
      - tcp://scheduler:8786
      - --interface=eth0
      - --nthreads=1
      - --local-directory=/var/tmp
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    depends_on:
      scheduler: { condition: service_healthy }
    volumes:
      - ${DATA:?name the folder that holds the graph}:/data:ro
      # Edges spill to disk here; the tmpfs would count as memory. The volume takes the folder's mode, open to any user.
      - /var/tmp
    deploy:
      replicas: ${WORKERS:-2}
      resources:
        limits:
          cpus: ${WORKER_CPUS:-2}
          memory: ${WORKER_MEMORY:-8g}
        # For a GPU, with WORKERS=1:
        # reservations:
        #   devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  # A call uses the workers that have joined when it starts.
  wait-for-workers:
    <<: *common
    profiles: [client]
    entrypoint: [python, -c]
    command:
      - |
        import distributed
        with distributed.Client("tcp://scheduler:8786") as client:
            client.wait_for_workers(${WORKERS:-2}, timeout=300)
    depends_on: [worker]

  gpuasm:
    <<: *common
    profiles: [client] # keeps it out of `up`
    depends_on:
      wait-for-workers: { condition: service_completed_successfully }
    volumes: ["${DATA:?name the folder that holds the graph}:/data"]

networks:
  dask:
    internal: true
