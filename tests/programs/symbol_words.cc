// Counts words with the standard library, for the sake of its deeply inlined templates.
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <random>
#include <sstream>
#include <unordered_map>

namespace
{

template <typename Map> Map count_words(const std::string &text)
{
	std::istringstream stream(text);
	Map counts;

	for (std::string word; stream >> word;)
		counts[word]++;
	return counts;
}

} // namespace

int main(int, char **argv)
{
	using Entry = std::pair<std::string, int>;
	auto ordered = count_words<std::map<std::string, int>>(argv[0]);
	auto hashed = count_words<std::unordered_map<std::string, int>>(argv[0]);
	std::vector<Entry> all(ordered.begin(), ordered.end());
	std::function<void(const Entry &)> show = [](auto &entry) { std::cout << entry.first; };

	all.insert(all.end(), hashed.begin(), hashed.end());
	std::shuffle(all.begin(), all.end(), std::mt19937());
	std::sort(all.begin(), all.end());
	std::stable_sort(all.begin(), all.end(),
			 [](auto &a, auto &b) { return a.second > b.second; });
	std::for_each(all.begin(), all.end(), show);
}
