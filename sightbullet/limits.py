"""Every limit on the size of what users pass in. Past one, the error is immediate."""

MAX_DISTANCE = 1e9  # metres; past this, squared lengths lose the millimetres that sight needs

MAX_SAMPLES = 1024
MAX_FAN_RAYS = 100_000
MAX_RAYS = 4_000_000  # of a lidar, or in one cast
MAX_SURFACE_POINTS = 4_000_000
MAX_SEEN_PAIRS = 1_000_000_000  # of an eye and a point, for `Sight.sees`
MAX_OBSERVED = 10_000  # slots, or rays, in an RL observation
MAX_PIXELS = 4096 * 4096
MAX_COVERAGE_CELLS = 4_000_000
MAX_FREE_SPACE_CELLS = 20_000_000
MAX_HEADING_NODES = 200_000  # in one search for a car's path
MAX_DETOUR_CELLS = 1_000_000  # searched for a way round movers that stand still

MAX_MESH_BYTES = 500_000_000
MAX_MESH_TRIANGLES = 5_000_000
MAX_MESH_INSTANCES = 200_000  # nodes and their children, in the scene of one COLLADA file
MAX_TEXTURE_BYTES = 300_000_000
MAX_TEXTURE_PIXELS = 8192 * 8192
MAX_CACHED_TRIANGLES = 5_000_000  # of meshes that are kept for reuse

MAX_CHAIN_LINKS = 1000
DYNAMIC_LINKS = (1, 100)  # PyBullet holds 121 hinges, and the carriage and the face need room
CRAWLING_LINKS = (6, 30)

MAX_TIME_STEP = 60  # seconds, for one update of a creature

MAX_SCENE_BYTES = 1_000_000
MAX_SCENE_DEPTH = 16
MAX_OBSTACLES = 5000
MAX_CREATURES = 500
MAX_PREY = 2000
MAX_SEED = 2**64
