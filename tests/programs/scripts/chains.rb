# Usage: chains.rb MILLISECONDS SCENARIO...
# Spends so much CPU time in each scenario. Each has few chains of calls, which the tests know.

SECONDS = ARGV[0].to_i / 1000.0

def churn
  i = 0
  i += 1 while i < 20_000
end

def spin
  finish = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + SECONDS
  churn while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < finish
end

class Shop
  def checkout
    price(1)
  end
end

def price(total)
  total + 1
end

PAIR = { 1 => 2, 3 => 4 }.freeze

def round(shop)
  shop.checkout
  PAIR.each_key { |key| price(key) }
end

# Tiny calls, so that ticks land on every instruction that enters or leaves a frame.
def steady
  shop = Shop.new
  finish = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + SECONDS
  while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < finish
    i = 0
    round(shop) while (i += 1) < 3000
  end
end

def callback
  [1, 2].sort { spin; 0 }
end

def threads
  Thread.new { spin }.join
end

def fibers
  Fiber.new { spin }.resume
end

def descend(depth)
  depth > 1 ? descend(depth - 1) : spin
end

def deep
  descend(600)
end

def größe
  spin
end

# Its call lies in the second block of its index of lines.
eval("def lengthy\n#{"price(1)\n" * 200}spin\nprice(1)\nend", binding, "lengthy.rb", 1)

def announce
  puts "ready"
  $stdout.flush
end

index = 0
send(ARGV[index]) while (index += 1) < ARGV.size
