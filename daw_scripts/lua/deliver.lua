-- Hands one take to the DAW, with its stems.
local daw, waiting = ...

local STEMS = { "voice", "backing" }

-- A take's positions count at its own rate, and the project's may have changed since.
local function file_rate_hz(path)
  local file = io.open(path, "rb") or error("Cannot read the take " .. path .. ".", 0)
  file:seek("set", 12)
  local tag, bytes = string.unpack("<c4I4", file:read(8))
  while tag ~= "fmt " do
    file:seek("cur", bytes + bytes % 2)
    tag, bytes = string.unpack("<c4I4", file:read(8))
  end
  local rate_hz = string.unpack("<I4", file:read(8), 5)
  file:close()
  return rate_hz
end

local function part(name, piece, where)
  local file_hz, rate_hz = file_rate_hz(piece.path), daw.rate_hz()
  local function samples(time_s) return math.floor(time_s * rate_hz + 0.5) end
  local start_s = where.file_start_s and where.file_start_s + piece.offset / file_hz or piece.position / file_hz
  return {
    name = name,
    path = piece.path,
    position = math.max(0, samples(start_s + (where.shift_s or 0))),
    length = samples(piece.length / file_hz),
    offset = samples(piece.offset / file_hz),
  }
end

-- `where` has a track_id and a project, and may have a file_start_s and a shift_s.
return function(take, where, is_heard)
  local name = string.format("Punchin %s seed %d", take.id, take.seed or 0)
  for index, piece in ipairs(take.pieces) do
    local parts = { part(name, piece, where) }
    for _, stem in ipairs(STEMS) do
      parts[#parts + 1] = take.versions[stem] and part(name .. " " .. stem, take.versions[stem][index], where)
    end
    daw.place(where.track_id, parts, is_heard)
  end
  waiting.post({ type = "placed", id = take.id, project = where.project })
end
